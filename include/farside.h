/* The short name of the C API. */
#include <farside/farside.h>
