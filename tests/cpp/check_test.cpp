// The checker's bookkeeping, which needs no GPU.
#include <gtest/gtest.h>

#include <random>

#include "check/arguments.hpp"
#include "check/environment.hpp"
#include "check/events.hpp"
#include "check/signature.hpp"

namespace situ3d::check {
namespace {

int owner_at(const Ledger& ledger, uintptr_t address) {
  const std::optional<Block> block = ledger.block_at(address);
  return block ? block->device : -1;
}

TEST(Ledger, AgreesWithAnArrayOfOwners) {
  const int seed = testing::UnitTest::GetInstance()->random_seed();
  std::mt19937 random(seed);
  Ledger ledger;
  std::vector<int> owners(120, -1);
  for (int step = 0; step < 2000; ++step) {
    const uintptr_t begin = random() % 90;
    const uintptr_t end = begin + 1 + random() % 29;
    const int device = static_cast<int>(random() % 5) - 1;
    if (device < 0) ledger.remove_range(begin, end);
    if (device >= 0) ledger.add_block({begin, end, device});
    std::fill(&owners[begin], &owners[end], device);
    for (uintptr_t address = 0; address < owners.size(); ++address) {
      ASSERT_EQ(owner_at(ledger, address), owners[address]) << "seed " << seed;
    }
  }
}

TEST(Ledger, FreesABlockOnlyByItsStart) {
  Ledger ledger;
  ledger.add_block({100, 200, 1});
  EXPECT_FALSE(ledger.has_owners_besides(1));
  EXPECT_TRUE(ledger.has_owners_besides(0));
  ledger.remove_block(0);
  ledger.remove_block(150);
  EXPECT_EQ(owner_at(ledger, 199), 1);
  ledger.remove_block(100);
  EXPECT_EQ(owner_at(ledger, 199), -1);
}

TEST(Ledger, KnowsStreamsUntilTheyAreDestroyed) {
  Ledger ledger;
  ledger.add_stream(&ledger, 2);
  EXPECT_EQ(ledger.owner_of(&ledger), 2);
  EXPECT_EQ(ledger.owner_of(nullptr), std::nullopt);
  ledger.remove_stream(&ledger);
  EXPECT_EQ(ledger.owner_of(&ledger), std::nullopt);
}

/// A launch of `kernel(int, float*, struct { long; float*; })`, with memory of devices 0 and 3.
class Launch : public testing::Test {
 protected:
  void SetUp() override {
    ledger.add_block({0x1000, 0x2000, 0});
    ledger.add_block({0x2000, 0x3000, 3});
  }

  Ledger ledger;
  std::array<uintptr_t, 4> words = {0x2000, 0x1008, 7, 0x2010};
  std::array<Parameter, 3> parameters = {{{0, 4}, {8, 8}, {16, 16}}};
  std::array<void*, 3> pointers = {&words[0], &words[1], &words[2]};
};

TEST_F(Launch, AForeignPointerIsFoundInsideAStructButNotInAnInt) {
  std::array<void*, 5> extra = {reinterpret_cast<void*>(2), nullptr,
                                reinterpret_cast<void*>(kArgumentBufferKey), words.data(), nullptr};
  for (const Arguments& arguments :
       {Arguments{parameters, pointers.data()}, Arguments{parameters, nullptr, extra.data()}}) {
    const Scan found = scan(arguments, ledger, 0, false);
    ASSERT_EQ(found.foreign.size(), 1);
    EXPECT_EQ(found.foreign[0].argument, 2);
    EXPECT_EQ(found.foreign[0].offset, 8);
    EXPECT_EQ(found.foreign[0].block.device, 3);
    EXPECT_TRUE(found.has_own_memory);
  }
}

TEST_F(Launch, ATrustedKernelIsAcquittedOnlyByMemoryOfItsOwn) {
  EXPECT_TRUE(scan({parameters, pointers.data()}, ledger, 3, true).foreign.empty());
  EXPECT_EQ(scan({parameters, pointers.data()}, ledger, 1, true).foreign.size(), 2);
}

TEST_F(Launch, MissingArgumentsAreNotRead) {
  EXPECT_TRUE(scan({parameters}, ledger, 1, false).foreign.empty());
}

TEST(VisibleDevices, AreCountedAsByTheDriver) {
  EXPECT_EQ(count_visible(nullptr, 4), 4);
  EXPECT_EQ(count_visible("3, 1,0", 4), 3);
  EXPECT_EQ(count_visible("1,4,2", 4), 1);
  EXPECT_EQ(count_visible("2,", 4), 1);
  EXPECT_EQ(count_visible("GPU-b75bd95d", 4), 1);
  for (const char* none : {"", "-1", "x", "1,1"}) EXPECT_EQ(count_visible(none, 4), 0) << none;
}

TEST(Record, IsJson) {
  const std::array items = {Record().number("n", -1), Record()};
  EXPECT_EQ(event("a\"\\\n").list("items", items).json(),
            R"({"event":"a\"\\ ","items":[{"n":-1},{}]})");
}

TEST(Signature, GivesTheNameAndTheParameters) {
  const std::string text = "void a::(anonymous namespace)::fill<b<1, 2> >(float*, c<int, 2>, int)";
  EXPECT_EQ(short_name(text), "a::fill");
  EXPECT_EQ(parameter_types(text), (std::vector<std::string>{"float*", "c<int, 2>", "int"}));
  EXPECT_EQ(short_name(demangled("_ZN12_GLOBAL__N_14fillEv")), "fill");
  EXPECT_TRUE(parameter_types("fill()").empty() && parameter_types(demangled("fill")).empty());
}

TEST(Signature, KnowsWhichTypesStartWithAPointer) {
  EXPECT_TRUE(starts_with_pointer("float const*"));
  EXPECT_TRUE(starts_with_pointer("at::GenericPackedTensorAccessor<float, 2ul, at::Traits, int>"));
  EXPECT_FALSE(starts_with_pointer("long") || starts_with_pointer("Table<float*>"));
}

}  // namespace
}  // namespace situ3d::check
