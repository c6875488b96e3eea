# The samples, built outside the checkout against a package laid out as `cmake --install` does.
mkdir -p prefix/bin prefix/share/cmake/tlc
ln -s "$TLC" prefix/bin/tlc
cp "$TLC_ROOT"/cmake/{tlcConfig,TlcAddLibrary}.cmake prefix/share/cmake/tlc
cp -r "$TLC_ROOT/samples" .
export PATH=$PWD/prefix/bin:$PATH

make -s -C samples/make
samples/make/host samples/make/matmul.cubin
make -s -C samples/nvcc
samples/nvcc/main
cmake -S samples/cmake -B build >/dev/null
cmake --build build -j >/dev/null
build/main
if command -v cargo >/dev/null; then
  (cd samples/rust && cargo run -q --offline)
else
  echo "the Rust sample is skipped: there is no cargo"
fi
