find_package(Boost REQUIRED COMPONENTS context)
fusescope_layer(runtime DEPENDS codegen trace USES fusescope_llvm Threads::Threads Boost::context ${CMAKE_DL_LIBS})
