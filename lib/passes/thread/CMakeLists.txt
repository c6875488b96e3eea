tlc_library(ThreadPasses
  SOURCES
    BatchLoads.cpp
    Footprint.cpp
    Hazards.cpp
    Lanes.cpp
    LiftBarriers.cpp
    LowerArithmetic.cpp
    NameIndices.cpp
    Nest.cpp
    NumberBarriers.cpp
    PackPairs.cpp
    PackSharedMemory.cpp
    PlaceBarriers.cpp
    PlaceFences.cpp
    Queries.cpp
    ShareReciprocals.cpp
    StageAccesses.cpp
    Uniformity.cpp
    UseBufferLoads.cpp
    VectorizeAccesses.cpp
    WidenByteReads.cpp
    VoteThroughMemory.cpp
  PUBLIC Analysis Target
  PRIVATE Isa)
