fusescope_layer(runtime DEPENDS codegen trace USES fusescope_llvm Threads::Threads)
