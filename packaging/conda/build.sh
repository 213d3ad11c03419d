#!/usr/bin/env bash
set -euo pipefail

# shellcheck disable=SC2086  # conda passes several flags in one variable.
cmake -S . -B build -G Ninja $CMAKE_ARGS -DBUILD_TESTING=OFF -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG \
  -DFUSESCOPE_FFI_INCLUDE="$BUILD_PREFIX/lib/python3.12/site-packages/jaxlib/include" \
  -DProtobuf_PROTOC_EXECUTABLE="$PREFIX/bin/protoc"
cmake --build build --parallel "$CPU_COUNT"
cmake --install build --strip
cmake --install build --strip --component python --prefix "$PREFIX/lib/fusescope/python"
# Nothing in it depends on Python's version, so one build serves all.
for version in 3.11 3.12 3.13 3.14; do
  mkdir -p "$PREFIX/lib/python$version/site-packages"
  echo ../../fusescope/python >"$PREFIX/lib/python$version/site-packages/fusescope.pth"
done

ldd build/bin/fusescope build/bin/fusescope-cli | grep -oP '=> \K\S+/lib(absl_|protobuf|utf8_)\S+' | sort -u |
  xargs cp --dereference --target-directory "$PREFIX/lib/fusescope"

notices=$PREFIX/share/doc/fusescope/third-party
rm -rf "$notices"
mkdir -p "$notices"
for package in libabseil libprotobuf cli11 nlohmann_json; do
  unpacked=$(grep -ohP '"extracted_package_dir": "\K[^"]+' "$PREFIX/conda-meta/$package"-[0-9]*.json)
  cp -r "$unpacked/info/licenses" "$notices/$package"
done
