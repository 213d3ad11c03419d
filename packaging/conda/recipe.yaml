# Built by ./dev conda.
package:
  name: fusescope
  version: ${{ env.get("FUSESCOPE_VERSION") }}

source:
  path: ../..

build:
  script: build.sh
  dynamic_linking:
    rpaths: [lib/fusescope, lib]

requirements:
  build:
    - gcc_linux-64 15.*
    - gxx_linux-64 15.*
    - sysroot_linux-64 2.28.*
    - cmake
    - ninja
    - pkg-config
    - python 3.12.*
    - jaxlib ==0.9.0 cpu*  # For the oldest FFI headers.
  host:
    - qt6-main
    - libgl-devel
    - graphviz
    - llvmdev 22.*
    - libxml2-devel
    - libabseil
    - libprotobuf
    - libarchive
    - jemalloc
    - libboost-devel
    - cli11
    - nlohmann_json
    - zlib
    - zstd
  run:
    - python >=3.11,<3.15
    - jax >=0.9.0
    - numpy
    - libllvm22
    - libjemalloc
    - fonts-conda-forge
  # Each jaxlib pins its own Abseil and protobuf, so we carry ours, and go with any.
  ignore_run_exports:
    by_name: [libabseil, libprotobuf]

tests:
  - script:
      - fusescope-cli run $PREFIX/share/fusescope/examples/softmax.hlo
      - python -c "import fusescope; print(fusescope.__version__)"

about:
  summary: See what XLA made of a JAX function and why, and make it faster
  license: Apache-2.0
  license_file: [LICENSE, packaging/copyright]
