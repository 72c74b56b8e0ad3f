#include "window/native/transfers.hpp"

#include "window/native/pieces.hpp"

#include <algorithm>

namespace farside::detail {

void start_block(const Line& line, const Destination& destination, Action action,
                 std::uint64_t offset, std::span<std::byte> local, Purpose purpose,
                 transport::Tracker* tracker) {
  const std::uint64_t most = line.stream().lane().traits().max_transfer;
  while (!local.empty()) {
    const Destination::Place place = destination.at(offset);
    const std::span part = local.first(std::min<std::uint64_t>({local.size(), most, place.room}));
    line.post(purpose, tracker, [&](transport::Natives::Flight& flight) {
      return action == Action::get
                 ? line.channel().read(place.memory, part, flight)
                 : line.channel().write(
                       place.memory, {flight.keep(part.data(), part.size()), part.size()}, flight);
    });
    local = local.subspan(part.size());
    offset += part.size();
  }
}

void start_transfer(const Line& line, const Destination& destination, const Transfer& transfer,
                    Purpose purpose) {
  // A put only reads it.
  std::byte* const local =
      transfer.action == Action::get ? transfer.result : const_cast<std::byte*>(transfer.source);
  for_each_piece(transfer, [&](const Piece& piece) {
    start_block(line, destination, transfer.action, static_cast<std::uint64_t>(piece.at_target),
                {displaced(local, piece.at_origin), piece.bytes}, purpose, transfer.tracker);
    return true;
  });
  ++line.target.native->operations;
  line.target.native->bytes += transfer.bytes;
}

} // namespace farside::detail
