// Compiled into every program that links the installed library, so that it finds the package's data files.
extern "C" const char* reelmark_package_file() { return __FILE__; }
