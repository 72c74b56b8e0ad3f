#pragma once

#include <farside/error.hpp>

#include <gtest/gtest.h>

#include <string_view>

namespace farside {

/// Expects `call` to throw an Error with `code` whose message holds `words`.
template <class Call> void expect_error(ErrorCode code, std::string_view words, Call call) {
  try {
    call();
    ADD_FAILURE() << "no error, but expected: " << words;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_NE(std::string_view{error.what()}.find(words), std::string_view::npos) << error.what();
  }
}

} // namespace farside
