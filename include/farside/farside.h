#ifndef FARSIDE_FARSIDE_H
#define FARSIDE_FARSIDE_H

/* The whole C API. It is C99, and each call does what the C++ call of the same name does. */

#include <farside/c/base.h>
#include <farside/c/collective.h>
#include <farside/c/function.h>
#include <farside/c/heap.h>
#include <farside/c/layout.h>
#include <farside/c/list.h>
#include <farside/c/operation.h>
#include <farside/c/runtime.h>
#include <farside/c/settings.h>
#include <farside/c/window.h>

#endif
