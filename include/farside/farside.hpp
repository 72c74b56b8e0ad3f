#pragma once

// The whole C++ API.

#include <farside/context.hpp>
#include <farside/element.hpp>
#include <farside/error.hpp>
#include <farside/function.hpp>
#include <farside/global_ptr.hpp>
#include <farside/heap.hpp>
#include <farside/layout.hpp>
#include <farside/list.hpp>
#include <farside/lock.hpp>
#include <farside/memory.hpp>
#include <farside/operation.hpp>
#include <farside/raw_view.hpp>
#include <farside/raw_window.hpp>
#include <farside/request.hpp>
#include <farside/runtime.hpp>
#include <farside/settings.hpp>
#include <farside/stats.hpp>
#include <farside/system.hpp>
#include <farside/team.hpp>
#include <farside/view.hpp>
#include <farside/window.hpp>
