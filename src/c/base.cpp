#include "c/boundary.hpp"

#include <exception>
#include <new>

namespace farside::c {
namespace {

static_assert(FARSIDE_ERROR_FUNCTION_FAILED == static_cast<int>(ErrorCode::function_failed));
static_assert(FARSIDE_COMPLEX_FLOAT128 + 1 == detail::element_type_count &&
              FARSIDE_MAXLOC + 1 == detail::op_count);
static_assert(FARSIDE_NO_RANK == no_rank);

struct LastError {
  std::exception_ptr exception; // keeps `message` alive, without a copy that could fail
  const char* message = "";
  farside_status status = FARSIDE_OK;
  int rank = no_rank;
};

thread_local LastError last;

ErrorCode code_of(farside_status status) noexcept {
  const bool known = status > FARSIDE_OK && status <= FARSIDE_ERROR_FUNCTION_FAILED;
  return known ? static_cast<ErrorCode>(status) : ErrorCode::system;
}

} // namespace

farside_status record_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    last = {std::current_exception(), error.what(), static_cast<farside_status>(error.code()),
            error.rank()};
  } catch (const std::bad_alloc&) {
    last = {nullptr, "the process is out of memory", FARSIDE_ERROR_OUT_OF_MEMORY};
  } catch (const std::exception& error) {
    last = {std::current_exception(), error.what(), FARSIDE_ERROR_SYSTEM};
  } catch (...) {
    last = {nullptr, "a callback threw an exception", FARSIDE_ERROR_SYSTEM};
  }
  return last.status;
}

void run_step(farside_step step, void* argument) {
  last.status = FARSIDE_OK; // so that an older message is not taken for this step's
  const farside_status status = required(step, "work")(argument);
  if (status == FARSIDE_OK) {
    return;
  }
  if (status == last.status) {
    throw Error{code_of(status), last.message, last.rank};
  }
  fail(code_of(status), "the program's step returned ", int{status});
}

} // namespace farside::c

using namespace farside;
using namespace farside::c;

const char* farside_error_message() { return last.message; }

int farside_error_rank() { return last.rank; }

farside_status farside_fail(farside_status status, const char* message) {
  return guarded([&] { fail(code_of(status), required(message, "message")); });
}

size_t farside_size_of(farside_element_type type) { return size_of(saturated<ElementType>(type)); }

bool farside_supports(farside_element_type type, farside_op op) {
  return supports(saturated<ElementType>(type), saturated<Op>(op));
}

// The names are string literals, so they end in a null.
const char* farside_name_of_type(farside_element_type type) {
  return name_of(saturated<ElementType>(type)).data();
}

const char* farside_name_of_op(farside_op op) { return name_of(saturated<Op>(op)).data(); }
