// Each case must fail to compile, with the message in its comment. See misuse.sh.

#include <farside/window.hpp>

#include <complex>
#include <string>

using namespace farside;

struct Point {
  double x, y;
};

void misuse(const Window<double>& reals, const Window<Point>& points,
            const Window<std::complex<double>>& numbers, const Team& team) {
  reals.accumulate(sum, 1, {});
  points.put(Point{}, {});
  numbers.swap({}, {});
  team.barrier();
#ifdef MISUSE
  reals.accumulate(bit_xor, 1, {});    // this operation is not defined on the window's element type
  points.accumulate(sum, Point{}, {}); // atomics need an arithmetic, complex or ValueIndex element
  numbers.compare_swap({}, {}, {});    // compare_swap needs an element of 1, 2, 4 or 8 bytes
  Window<std::string> strings;         // a window's element type must be trivially copyable
  (void)team.allgather(std::string{}); // allgather needs a trivially copyable type
  reals.call(0, [&team] { team.barrier(); }); // a remote function must be a lambda without captures
  reals.call(
      0, [](const Team*) {}, &team); // a remote function's arguments and result must be
  reals.call(
      {0, 0}, [](std::string) {}, "text"); // a remote function takes an optional Site&
#endif
}
