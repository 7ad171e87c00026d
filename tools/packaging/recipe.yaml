# A conda package for CPUs, from this checkout or from the git URL in REELMARK_GIT:
#   rattler-build build --recipe tools/packaging/recipe.yaml --channel conda-forge
package:
  name: reelmark
  version: 0.1.0

source:
  - if: env.exists("REELMARK_GIT")
    then:
      git: ${{ env.get("REELMARK_GIT", default="") }}
    else:
      path: ../..

build:
  script:
    - cmake -S . -B packaged -GNinja -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" -DREELMARK_TESTS=OFF
    - cmake --build packaged --parallel "$CPU_COUNT" --target reelmark
    - cmake --install packaged

requirements:
  build:
    - gcc_linux-64 15.*
    - gxx_linux-64 15.*
    - cmake >=3.25.2
    - ninja
    - pkg-config
  host:
    - libtorch 2.13.* cpu_mkl*
    - ffmpeg 9.0.*
    - openmpi 5.0.*
    - hdf5 1.14.* nompi*
    - highfive 3.2.*
    - libmatio 1.5.*
    - simdjson 4.6.*
    - libboost-devel 1.91.*
    - fmt 12.1.*
    - spdlog 1.17.*
    - nlohmann_json 3.12.*
    - tomlplusplus 3.3.*
    - indicators 2.3.*
    - cpr 1.14.*
    - inja 3.5.*
    - cereal 1.3.*
    - xxhash 0.8.*
    - icu 78.*
    - libcurl
    - libjpeg-turbo 3.*
    - openssl 3.*
  run:
    - libtorch * cpu_mkl*

tests:
  - script:
      - reelmark run demo

about:
  summary: A distributed batch evaluator for video models
