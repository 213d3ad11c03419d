pkg_check_modules(GRAPHVIZ REQUIRED IMPORTED_TARGET GLOBAL libgvc libcgraph)
fusescope_layer(diagram DEPENDS trace USES PkgConfig::GRAPHVIZ)
