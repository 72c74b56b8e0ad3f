// The strict provider catches what it is there to catch. Each test breaks one rule on purpose.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {

constexpr int all_modes = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED;
constexpr std::uint64_t delivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;

/// The offer on the loopback interface; null if there is none.
fi_info* find_strict(std::uint64_t mode, int mr_mode) {
  fi_info* const hints = fi_allocinfo();
  hints->caps = FI_MSG | FI_RMA;
  hints->mode = mode;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = mr_mode;
  const char* const name = std::getenv("TEST_PROVIDER"); // "card" has the same rules
  hints->fabric_attr->prov_name = strdup(name != nullptr ? name : "strict");
  fi_info* list = nullptr;
  fi_info* found = nullptr;
  if (fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints, &list) == 0) {
    for (fi_info* info = list; info != nullptr && found == nullptr; info = info->next) {
      found = std::strcmp(info->domain_attr->name, "lo") == 0 ? fi_dupinfo(info) : nullptr;
    }
    fi_freeinfo(list);
  }
  fi_freeinfo(hints);
  return found;
}

/// One endpoint that writes from the first half of its memory to the second.
class Strict : public testing::Test {
protected:
  static constexpr std::size_t half = 65536;

  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe"); // the provider's cache has a thread
    ASSERT_NE(info, nullptr);
    fi_av_attr av_attributes{};
    fi_cq_attr cq_attributes{};
    cq_attributes.format = FI_CQ_FORMAT_MSG;
    std::array<char, 64> name{};
    std::size_t size = name.size();
    ASSERT_TRUE(fi_fabric(info->fabric_attr, &fabric, nullptr) == 0 &&
                fi_domain(fabric, info, &domain, nullptr) == 0 &&
                fi_av_open(domain, &av_attributes, &av, nullptr) == 0 &&
                fi_cq_open(domain, &cq_attributes, &cq, nullptr) == 0 &&
                fi_endpoint(domain, info, &ep, nullptr) == 0 && fi_ep_bind(ep, &av->fid, 0) == 0 &&
                fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) == 0 && fi_enable(ep) == 0 &&
                fi_getname(&ep->fid, name.data(), &size) == 0 &&
                fi_av_insert(av, name.data(), 1, &self, 0, nullptr) == 1);
    source = enabled(registered(memory, half, FI_WRITE));
    target = enabled(registered(memory + half, half, FI_REMOTE_WRITE));
  }

  void TearDown() override {
    for (fid_mr* const region : regions) {
      EXPECT_EQ(fi_close(&region->fid), 0);
    }
    if (ep != nullptr) {
      for (fid* const object : {&ep->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid}) {
        EXPECT_EQ(fi_close(object), 0);
      }
    }
    fi_freeinfo(info);
    munmap(memory, 2 * half);
  }

  static char* map(void* at, int flags) {
    return static_cast<char*>(
        mmap(at, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
  }
  fid_mr* registered(void* start, std::size_t size, std::uint64_t access, std::uint64_t key = 0) {
    fid_mr* region = nullptr;
    EXPECT_EQ(fi_mr_reg(domain, start, size, access, 0, key + regions.size(), 0, &region, nullptr),
              0);
    return regions.emplace_back(region);
  }
  fid_mr* enabled(fid_mr* region) {
    EXPECT_TRUE(fi_mr_bind(region, &ep->fid, 0) == 0 && fi_mr_enable(region) == 0);
    return region;
  }

  /// Retries until it is accepted.
  void write(fid_mr* from, std::size_t size, void* own, std::uint64_t flags = delivered) {
    const iovec local{memory, size};
    void* descriptor = from != nullptr ? fi_mr_desc(from) : nullptr;
    const fi_rma_iov remote{0, size, fi_mr_key(target)};
    const fi_msg_rma message{&local, &descriptor, 1, self, &remote, 1, own, 0};
    while (fi_writemsg(ep, &message, flags) == -FI_EAGAIN) {
      ++refusals;
      fi_cq_read(cq, nullptr, 0); // only progress makes room in a queue that is really full
    }
  }
  void* completion() {
    fi_cq_msg_entry entry{};
    while (fi_cq_read(cq, &entry, 1) == -FI_EAGAIN) {
    }
    return entry.op_context;
  }

  char* memory = map(nullptr, 0);
  fi_info* info = find_strict(FI_CONTEXT2, all_modes);
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  fid_ep* ep = nullptr;
  fi_addr_t self = 0;
  std::vector<fid_mr*> regions;
  fid_mr* source = nullptr;
  fid_mr* target = nullptr;
  fi_context2 context{};
  int refusals = 0;
};

TEST_F(Strict, IsOfferedOnlyToThoseWhoMeetItsDemands) {
  EXPECT_EQ(find_strict(FI_CONTEXT, all_modes), nullptr);
  EXPECT_EQ(find_strict(FI_CONTEXT2, all_modes & ~FI_MR_LOCAL), nullptr);
  EXPECT_EQ(find_strict(FI_CONTEXT2, all_modes & ~FI_MR_ENDPOINT), nullptr);
}

TEST_F(Strict, CatchesABufferThatIsNotRegisteredForItsUse) {
  EXPECT_DEATH(write(nullptr, 8, &context), "not that of an enabled region");
  EXPECT_DEATH(write(enabled(registered(memory, 7, FI_WRITE)), 8, &context), "outside its region");
  EXPECT_DEATH(write(enabled(registered(memory, 8, FI_READ)), 8, &context), "does not allow");
}

TEST_F(Strict, CatchesARegionThatIsNotBoundAndEnabled) {
  fid_mr* const unbound = registered(memory, half, FI_WRITE | FI_REMOTE_WRITE);
  EXPECT_DEATH(write(unbound, 8, &context), "not that of an enabled region");
  EXPECT_DEATH(fi_mr_enable(unbound), "enabled before it is bound");
  target = unbound;
  EXPECT_DEATH(write(source, 8, &context), "not yet enabled");
}

TEST_F(Strict, CatchesAStaleRegion) {
  const auto write_from_new_pages = [this] {
    fid_mr* const region = enabled(registered(memory, half, FI_WRITE));
    map(memory, MAP_FIXED);
    write(region, 8, &context);
  };
  EXPECT_DEATH(write_from_new_pages(), "stale");
  EXPECT_DEATH((munmap(memory, half), registered(memory, 2 * half, FI_WRITE)), "not all mapped");
}

TEST_F(Strict, CatchesPagesThatChangeBehindItsCache) {
  char* const shared = memory + half;
  const int file = memfd_create("test", MFD_CLOEXEC);
  ASSERT_EQ(ftruncate(file, half), 0);
  const auto map_file = [&] {
    ASSERT_EQ(mmap(shared, half, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0), shared);
  };
  const auto punch = [&] { fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, half); };
  auto use = [this, shared, round = 0]() mutable {
    std::memset(shared, ++round, half);
    registered(shared, half, FI_WRITE);
    EXPECT_EQ(fi_close(&regions.back()->fid), 0);
    regions.pop_back();
  };
  map_file();
  use();
  use();
  ASSERT_EQ(madvise(shared, half, MADV_REMOVE), 0);
  use();
  punch();
  map_file();
  use();
  EXPECT_DEATH((punch(), use()), "cached registration is stale");
  close(file);
}

TEST_F(Strict, CatchesAContextThatIsMissingReusedOrTooSmall) {
  EXPECT_DEATH(write(source, 8, nullptr), "no context");
  write(source, 8, &context);
  EXPECT_DEATH(write(source, 8, &context), "posted again");
  // What a caller does that has left room for only an fi_context.
  EXPECT_DEATH((context.internal[4] = nullptr, completion()), "context was changed");
}

TEST_F(Strict, CatchesALongKeyAndALongTransfer) {
  EXPECT_DEATH(registered(memory, 8, FI_REMOTE_WRITE, std::uint64_t{1} << 32), "32 bits");
  EXPECT_DEATH(write(source, info->ep_attr->max_msg_size + 1, &context), "max_msg_size");
}

TEST_F(Strict, CatchesEveryCloseThatComesTooEarly) {
  EXPECT_DEATH(fi_close(&ep->fid), "EBUSY: the endpoint");
  EXPECT_DEATH(fi_close(&cq->fid), "EBUSY: the completion queue");
  EXPECT_DEATH(fi_close(&av->fid), "EBUSY: the address vector");
  EXPECT_DEATH(fi_close(&domain->fid), "EBUSY: the domain");
  EXPECT_DEATH(fi_close(&fabric->fid), "EBUSY: the fabric");
  write(source, 8, &context);
  EXPECT_DEATH((fi_close(&source->fid), completion()), "went on using it");
}

TEST_F(Strict, RefusesAndReorders) {
  std::array<fi_context2, 16> contexts{};
  bool reordered = false;
  for (int round = 0; round < 20; ++round) {
    std::vector<void*> order;
    for (fi_context2& one : contexts) {
      write(source, 8, &one);
    }
    std::generate_n(std::back_inserter(order), contexts.size(), [this] { return completion(); });
    reordered |= !std::is_sorted(order.begin(), order.end());
  }
  EXPECT_TRUE(reordered);
  EXPECT_GT(refusals, 0);
}

TEST_F(Strict, CompletesAWriteBeforeItsDeliveryUnlessToldNotTo) {
  const auto early_of_100 = [this](std::uint64_t flags) {
    int early = 0;
    for (int round = 0; round < 100; ++round) {
      ++memory[0];
      write(source, 1, &context, flags);
      EXPECT_EQ(completion(), &context);
      early += memory[half] != memory[0] ? 1 : 0;
    }
    return early;
  };
  EXPECT_EQ(early_of_100(delivered), 0);
  EXPECT_GT(early_of_100(FI_COMPLETION), 0);
}

} // namespace
