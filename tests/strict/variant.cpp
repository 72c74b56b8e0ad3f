#include "objects.hpp"

const strict::Variant strict::variant{"strict", nullptr, [] { return true; }};
