#include "mpi/pmpi/light_shells.hpp"

#include "mpi/calls/entry.hpp"
#include "mpi/pmpi/export.hpp"
#include "mpi/pmpi/shells.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace farside::mpi {
namespace {

/// Attributes share it, since the host may give the key's number away once the program frees it.
struct Keyval {
  int key;
  MPI_Win_delete_attr_function* on_delete;
  void* extra;
};

struct Attribute {
  std::shared_ptr<const Keyval> keyval;
  void* value;
};

struct LightShell {
  std::string name;
  std::vector<Attribute> attributes;
  /// It holds a reference to any but the default.
  MPI_Errhandler handler = MPI_ERRORS_ARE_FATAL;
};

/// No callback of the program's runs under its mutex.
struct LightShells {
  std::mutex mutex;
  std::map<MPI_Win, LightShell> shells;
  std::uintptr_t next = 0;
  // What the program has told the host, which has no call that gives it back.
  std::map<int, std::shared_ptr<const Keyval>> keyvals;
  std::map<MPI_Errhandler, MPI_Win_errhandler_function*> handlers;
};

LightShells& light() {
  static auto* const one = new LightShells; // never destroyed: programs call MPI from exit handlers
  return *one;
}

template <class Handle = MPI_Win> Handle handle_of(std::uintptr_t number) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(number); // NOLINT(performance-no-int-to-ptr)
  } else {
    return static_cast<Handle>(number);
  }
}

template <class Use> auto with_light_shell(MPI_Win handle, Use use) {
  const std::lock_guard lock{light().mutex};
  const auto found = light().shells.find(handle);
  if (found == light().shells.end()) {
    refuse(MPI_ERR_WIN, "the window has been freed");
  }
  return use(found->second);
}

// These two need the mutex.
const std::shared_ptr<const Keyval>& keyval_of(int key) {
  const auto found = light().keyvals.find(key);
  if (found == light().keyvals.end()) {
    refuse(MPI_ERR_KEYVAL, key, " is not a key from MPI_Win_create_keyval");
  }
  return found->second;
}
auto find_attribute(LightShell& shell, int key) {
  return std::ranges::find(shell.attributes, keyval_of(key), &Attribute::keyval);
}

/// It stays if its callback fails.
void delete_attribute(MPI_Win handle, const Attribute& attribute) {
  const Keyval& keyval = *attribute.keyval;
  if (keyval.on_delete != nullptr) {
    if (const int code = keyval.on_delete(handle, keyval.key, attribute.value, keyval.extra);
        code != MPI_SUCCESS) {
      refuse(code, "the delete callback of the key ", keyval.key, " returned ", code);
    }
  }
  with_light_shell(handle, [&](LightShell& shell) {
    std::erase_if(shell.attributes,
                  [&](const Attribute& each) { return each.keyval == attribute.keyval; });
  });
}

std::optional<Attribute> attribute_of(MPI_Win handle, int key) {
  return with_light_shell(handle, [key](LightShell& shell) {
    const auto found = find_attribute(shell, key);
    return found != shell.attributes.end() ? std::optional{*found} : std::nullopt;
  });
}

void release_handler(MPI_Errhandler handler) noexcept {
  if (handler != MPI_ERRORS_ARE_FATAL) {
    PMPI_Errhandler_free(&handler);
  }
}

} // namespace

MPI_Win make_light_shell() {
  const std::lock_guard lock{light().mutex};
  for (;;) { // memory runs out long before the numbers do
    MPI_Win handle = handle_of(first_light + light().next);
    light().next = (light().next + 2) % light_span;
    if (light().shells.try_emplace(handle).second) {
      return handle;
    }
  }
}

int free_light_shell(MPI_Win* handle) {
  const auto newest = [](LightShell& shell) {
    return shell.attributes.empty() ? std::nullopt : std::optional{shell.attributes.back()};
  };
  const int code = guarded("MPI_Win_free", *handle, [&] {
    while (const std::optional<Attribute> attribute = with_light_shell(*handle, newest)) {
      delete_attribute(*handle, *attribute);
    }
  });
  std::unique_lock lock{light().mutex};
  const auto freed = light().shells.extract(std::exchange(*handle, MPI_WIN_NULL));
  lock.unlock();
  if (freed) {
    release_handler(freed.mapped().handler);
  }
  return code;
}

int set_light_name(MPI_Win handle, const char* name) {
  return guarded("MPI_Win_set_name", handle, [&] {
    const std::string_view given = &output(name, "win_name");
    with_light_shell(
        handle, [&](LightShell& shell) { shell.name = given.substr(0, MPI_MAX_OBJECT_NAME - 1); });
  });
}

int get_light_attribute(MPI_Win handle, int key, void* value, int* flag) {
  return guarded("MPI_Win_get_attr", handle, [&] {
    void*& place = output(static_cast<void**>(value), "attribute_val");
    const std::optional<Attribute> attribute = attribute_of(handle, key);
    output(flag, "flag") = attribute ? 1 : 0;
    if (attribute) {
      place = attribute->value;
    }
  });
}

} // namespace farside::mpi

// Open MPI has room for all its shells.
#if !defined(OPEN_MPI)

namespace farside::mpi {
namespace {

/// Runs `use` on a shell of the host's that has `handler`.
template <class Use> void with_handler(MPI_Errhandler handler, Use use) {
  with_spare_shell([&](MPI_Win borrowed) {
    auto* const set = FARSIDE_HOST(PMPI_Win_set_errhandler);
    check_host(set(borrowed, handler), "MPI_Win_set_errhandler");
    const auto reset = [set](const MPI_Win* shell) { set(*shell, MPI_ERRORS_RETURN); };
    const std::unique_ptr<const MPI_Win, decltype(reset)> lent{&borrowed, reset};
    use(borrowed);
  });
}

/// A further reference to it. MPI gives those only to who asks an object for its handler.
MPI_Errhandler retain_handler(MPI_Errhandler handler) {
  MPI_Errhandler retained = MPI_ERRHANDLER_NULL;
  with_handler(handler, [&](MPI_Win borrowed) {
    check_host(FARSIDE_HOST(PMPI_Win_get_errhandler)(borrowed, &retained),
               "MPI_Win_get_errhandler");
  });
  return retained;
}

MPI_Errhandler handler_of(MPI_Win handle) {
  return with_light_shell(handle, [](const LightShell& shell) { return shell.handler; });
}

int call_light_handler(MPI_Win handle, int code) {
  MPI_Errhandler handler = MPI_ERRORS_RETURN;
  MPI_Win_errhandler_function* function = nullptr;
  const int result = guarded("MPI_Win_call_errhandler", MPI_WIN_NULL, [&] {
    handler = handler_of(handle);
    const std::lock_guard lock{light().mutex};
    const auto known = light().handlers.find(handler);
    function = known != light().handlers.end() ? known->second : nullptr;
  });
  if (function != nullptr) {
    function(&handle, &code);
  } else if (handler != MPI_ERRORS_RETURN) { // a fatal one, or one that Fortran has made
    with_handler(handler, [code](MPI_Win borrowed) {
      FARSIDE_HOST(PMPI_Win_call_errhandler)(borrowed, code);
    });
  }
  return result;
}

/// Notes what the host has made with `code`.
template <class Note> int remember(const char* call, int code, Note note) {
  return code != MPI_SUCCESS ? code : guarded(call, MPI_WIN_NULL, [&] {
    const std::lock_guard lock{light().mutex};
    note();
  });
}

} // namespace
} // namespace farside::mpi

using namespace farside::mpi;

// clang-format off
FARSIDE_MPI(Win_create_keyval)(MPI_Win_copy_attr_function* on_copy,
                               MPI_Win_delete_attr_function* on_delete, int* key, void* extra) {
  const int code = FARSIDE_HOST(PMPI_Win_create_keyval)(on_copy, on_delete, key, extra);
  return remember("MPI_Win_create_keyval", code, [&] {
    light().keyvals.insert_or_assign(*key, std::make_shared<Keyval>(Keyval{*key, on_delete, extra}));
  });
}

FARSIDE_MPI(Win_create_errhandler)(MPI_Win_errhandler_function* function, MPI_Errhandler* handler) {
  const int code = FARSIDE_HOST(PMPI_Win_create_errhandler)(function, handler);
  return remember("MPI_Win_create_errhandler", code, [&] { light().handlers[*handler] = function; });
}

FARSIDE_MPI(Win_set_attr)(MPI_Win win, int key, void* value) {
  if (!is_light(win)) {
    return FARSIDE_HOST(PMPI_Win_set_attr)(win, key, value);
  }
  return guarded("MPI_Win_set_attr", win, [&] {
    if (const std::optional<Attribute> old = attribute_of(win, key)) {
      delete_attribute(win, *old);
    }
    with_light_shell(win, [&](LightShell& shell) {
      shell.attributes.push_back({keyval_of(key), value});
    });
  });
}

FARSIDE_MPI(Win_delete_attr)(MPI_Win win, int key) {
  if (!is_light(win)) {
    return FARSIDE_HOST(PMPI_Win_delete_attr)(win, key);
  }
  return guarded("MPI_Win_delete_attr", win, [&] {
    if (const std::optional<Attribute> old = attribute_of(win, key)) {
      delete_attribute(win, *old);
    }
  });
}

FARSIDE_MPI(Win_get_name)(MPI_Win win, char* name, int* length) {
  if (!is_light(win)) {
    return FARSIDE_HOST(PMPI_Win_get_name)(win, name, length);
  }
  return guarded("MPI_Win_get_name", win, [&] {
    with_light_shell(win, [&](const LightShell& shell) {
      std::copy_n(shell.name.c_str(), shell.name.size() + 1, &output(name, "win_name"));
      output(length, "resultlen") = static_cast<int>(shell.name.size());
    });
  });
}

FARSIDE_MPI(Win_set_errhandler)(MPI_Win win, MPI_Errhandler handler) {
  if (!is_light(win)) {
    return FARSIDE_HOST(PMPI_Win_set_errhandler)(win, handler);
  }
  return on_window("MPI_Win_set_errhandler", win, [&](Window& /*window*/) {
    MPI_Errhandler held = retain_handler(handler);
    with_light_shell(win, [&](LightShell& shell) { std::swap(shell.handler, held); });
    release_handler(held);
  });
}

FARSIDE_MPI(Win_get_errhandler)(MPI_Win win, MPI_Errhandler* handler) {
  if (!is_light(win)) {
    return FARSIDE_HOST(PMPI_Win_get_errhandler)(win, handler);
  }
  return guarded("MPI_Win_get_errhandler", win, [&] {
    MPI_Errhandler& place = output(handler, "errhandler");
    place = retain_handler(handler_of(win));
  });
}

FARSIDE_MPI(Win_call_errhandler)(MPI_Win win, int code) {
  return is_light(win) ? call_light_handler(win, code)
                       : FARSIDE_HOST(PMPI_Win_call_errhandler)(win, code);
}

#if !defined(MPICH) // whose handles are their own Fortran handles
FARSIDE_MPI(Win_toint)(MPI_Win win) {
  return is_light(win) ? static_cast<int>(number_of(win)) : FARSIDE_HOST(PMPI_Win_toint)(win);
}

extern "C" FARSIDE_API MPI_Win PMPI_Win_fromint(int win) {
  return is_light(win) ? handle_of(number_of(win)) : FARSIDE_HOST(PMPI_Win_fromint)(win);
}
extern "C" FARSIDE_API decltype(PMPI_Win_fromint) MPI_Win_fromint
    __attribute__((weak, alias("PMPI_Win_fromint")));
#endif
// clang-format on

#endif
