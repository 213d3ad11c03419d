// Options for jemalloc. A large module is millions of small objects, and with ordinary pages much of a pass's time goes
// on finding those pages. Large blocks are kept for the next pass, like small ones.
extern "C" {
const char* malloc_conf = "thp:always,oversize_threshold:0";  // NOLINT(readability-identifier-naming)
}
