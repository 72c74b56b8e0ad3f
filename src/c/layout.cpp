#include <farside/c/layout.h>

#include "c/handles.hpp"

using namespace farside;
using namespace farside::c;

static_assert(FARSIDE_LAYOUT_MAX_DIMENSIONS == Layout::max_dimensions);
static_assert(FARSIDE_LAYOUT_MAX_BLOCKS == Layout::max_blocks);

namespace {

Layout or_empty(const farside_layout* handle) noexcept {
  return handle != nullptr ? handle->layout : Layout{};
}

} // namespace

farside_status farside_layout_contiguous(size_t element, size_t length, farside_layout** layout) {
  return farside_layout_strided(element, length, nullptr, 0, layout);
}

farside_status farside_layout_strided(size_t element, size_t length,
                                      const farside_dimension* dimensions, size_t count,
                                      farside_layout** layout) {
  return deliver_handle(layout, "layout", [&] {
    const auto dimension = [](farside_dimension d) { return Dimension{d.count, d.stride}; };
    return Layout::strided(element, length,
                           converted(array(dimensions, count, "dimensions"), dimension));
  });
}

farside_status farside_layout_indexed(size_t element, const farside_block* blocks, size_t count,
                                      farside_layout** layout) {
  return deliver_handle(layout, "layout", [&] {
    const auto block = [](farside_block b) { return Block{b.offset, b.length}; };
    return Layout::indexed(element, converted(array(blocks, count, "blocks"), block));
  });
}

farside_status farside_layout_concatenate(farside_layout* const* parts, size_t count,
                                          farside_layout** layout) {
  return deliver_handle(layout, "layout", [&] {
    const auto part = [](const farside_layout* p) { return required(p, "parts[i]")->layout; };
    return Layout::concatenate(converted(array(parts, count, "parts"), part));
  });
}

farside_status farside_layout_repeated(const farside_layout* inner, size_t count, ptrdiff_t stride,
                                       farside_layout** layout) {
  return deliver_handle(layout, "layout", [&] {
    return required(inner, "inner")->layout.repeated({count, stride});
  });
}

farside_status farside_layout_shifted(const farside_layout* inner, ptrdiff_t offset,
                                      farside_layout** layout) {
  return deliver_handle(layout, "layout",
                        [&] { return required(inner, "inner")->layout.shifted(offset); });
}

farside_status farside_layout_first(const farside_layout* inner, size_t bytes,
                                    farside_layout** layout) {
  return deliver_handle(layout, "layout",
                        [&] { return required(inner, "inner")->layout.first(bytes); });
}

void farside_layout_release(farside_layout* layout) { delete layout; }

size_t farside_layout_size(const farside_layout* layout) { return or_empty(layout).size(); }

ptrdiff_t farside_layout_lower_bound(const farside_layout* layout) {
  return or_empty(layout).lower_bound();
}

ptrdiff_t farside_layout_upper_bound(const farside_layout* layout) {
  return or_empty(layout).upper_bound();
}

bool farside_layout_is_contiguous(const farside_layout* layout) {
  return or_empty(layout).is_contiguous();
}

void farside_layout_pack(const farside_layout* layout, const void* base, void* packed) {
  or_empty(layout).pack(base, packed);
}

void farside_layout_unpack(const farside_layout* layout, const void* packed, void* base) {
  or_empty(layout).unpack(packed, base);
}
