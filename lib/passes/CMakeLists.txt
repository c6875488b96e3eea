add_subdirectory(thread)

tlc_library(Passes
  SOURCES
    Choices.cpp
    Pipeline.cpp
    common/Building.cpp
    common/Bulk.cpp
    common/Dependence.cpp
    common/Placement.cpp
    common/Product.cpp
    common/Site.cpp
    lower/Addressing.cpp
    lower/LowerBulkCopy.cpp
    lower/LowerGemm.cpp
    lower/LowerMatrixMoves.cpp
    lower/LowerParallel.cpp
    lower/LowerReduce.cpp
    lower/LowerToThreads.cpp
    schedule/AssignRoles.cpp
    schedule/Budget.cpp
    schedule/DeferSums.cpp
    schedule/DeferWaits.cpp
    schedule/ExposeFills.cpp
    schedule/Fills.cpp
    schedule/FoldClears.cpp
    schedule/ForwardStaging.cpp
    schedule/MergeSteps.cpp
    schedule/OrderBlocks.cpp
    schedule/PipelineLoops.cpp
    schedule/RotateLoops.cpp
    schedule/SplitLoops.cpp
    schedule/StageSmallLoads.cpp
    tile/AssignLayouts.cpp
    tile/AssignSharedLayouts.cpp
    tile/ChooseThreads.cpp
    tile/ConvertLayouts.cpp
    tile/ExpandTiles.cpp
    tile/FindThreadRanges.cpp
    tile/FragmentUses.cpp
    tile/InlineIndices.cpp
    tile/NormaliseTiles.cpp
    tile/SelectProducts.cpp
    tile/VersionKernel.cpp
  PUBLIC IR Target
  PRIVATE Analysis Isa ThreadPasses)
target_include_directories(tlcPasses PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
