// Farthest point sampling on the GPU: a block or a cluster for each cloud. The samples come one
// after another, so what counts is the latency of one round, which has a single barrier.
#include "ops/points/election.cuh"

namespace situ3d {
namespace {

/// Writes the samples of a cloud. `after(sample)` gives the warp's next candidate.
template <class Election, class Function>
SITU3D_FN void take_samples(const View<int32_t, 2>& samples, Election& election, int32_t next,
                            const Function& after) {
  int32_t* row = samples.data + Election::cloud() * samples.row_size();
  int64_t done = 0;
  SITU3D_NO_UNROLL
  for (; done < samples.row_size() && next >= 0; ++done) {
    if (Election::voter() == 0) row[done] = next;
    next = election.winner(after(next)).sample();
  }
  for (done += Election::voter(); done < samples.row_size(); done += Election::kVoters) {
    row[done] = -1;
  }
}

/// Updating every point is quicker than finding out which to update, as long as they all fit in
/// the registers of a block or of a cluster.
template <class Election, int PerThread>
struct SampleInRegisters : FarthestPointsJob {
  static constexpr int kResident = 1;
  static constexpr int kThreads = Election::kThreads;
  static constexpr int kBlocks = Election::kVoters / kThreads;
  static constexpr int kCapacity = Election::kVoters * PerThread;

  SITU3D_FN void operator()() const {
    Election election;
    const int64_t cloud = Election::cloud();
    const auto id_at = [first = Election::voter()](int i) { return first + i * Election::kVoters; };
    const int32_t start = starts == nullptr ? -1 : starts[cloud];
    Vec<Float3, PerThread> points;
    Vec<int32_t, PerThread> ranks;
    SITU3D_UNROLL
    for (int i = 0; i < PerThread; ++i) {
      const bool valid = batch.takes_part(cloud, id_at(i));
      points[i] = valid ? Probe(batch, cloud, id_at(i)).position : Float3{};
      // Starting at the highest rank of a distance spares clamping them.
      ranks[i] = valid ? (id_at(i) == start ? kUnranked : kUnranked - 1) : kTaken;
    }
    const auto farthest = [&] {
      int32_t best = ranks[0];
      SITU3D_UNROLL
      for (int i = 1; i < PerThread; ++i) best = max(best, ranks[i]);
      int index = PerThread - 1;
      SITU3D_UNROLL
      for (int i = PerThread - 2; i >= 0; --i) index = ranks[i] == best ? i : index;
      return Candidates{{best}, {id_at(index)}}.farthest();
    };
    take_samples(samples, election, election.winner(farthest()).sample(), [&](int32_t sample) {
      const Probe probe(batch, cloud, sample);
      if (sample % Election::kVoters == Election::voter()) {
        SITU3D_UNROLL
        for (int i = 0; i < PerThread; ++i) ranks[i] = id_at(i) == sample ? kTaken : ranks[i];
      }
      SITU3D_UNROLL
      for (int i = 0; i < PerThread; ++i) {
        ranks[i] = min(bits_of(probe.to<Metric::squared_euclidean>(points[i])), ranks[i]);
      }
      return farthest();
    });
  }
};

/// Launches the first that has room, and says whether one had.
template <class Election, int... PerThread>
bool sample_in_registers(const Context& ctx, const FarthestPointsJob& job) {
  const auto attempt = [&]<class Kernel>(const Kernel& kernel) {
    if (job.batch.dimensions > 3 || job.batch.capacity > Kernel::kCapacity) return false;
    if constexpr (Kernel::kBlocks == 1) {
      launch(ctx, "farthest_points", {job.batch.clouds}, kernel);
    } else {
      // With more clouds than fit side by side, the tree's far smaller work wins.
      const bool fit = job.batch.clouds * int64_t{Kernel::kBlocks} <= multiprocessor_count(ctx);
      if (!fit || !has_clusters<Kernel>(ctx)) return false;
      launch_clusters(ctx, "farthest_points", job.batch.clouds, kernel);
    }
    return true;
  };
  return (attempt(SampleInRegisters<Election, PerThread>{job}) || ...);
}

/// Each thread keeps the boxes and candidates of `Sets` members of one level of the tree in
/// registers. Neighbouring members go to different warps, since a sample reaches them together.
template <int Level, int Sets>
struct SampleInTree : FarthestPointsJob {
  static constexpr int kResident = 1;
  static constexpr int kThreads = 1024;
  static constexpr int kWarps = kThreads / kLanes;
  static constexpr int kCapacity = Sets * kThreads;

  Tree tree;
  int32_t* memory;

  SITU3D_FN Boxes box_of(int32_t member) const {
    if (member >= tree.counts[Level]) return {{}, {}, {kNever}};
    const Node& parent = tree.nodes[tree.node_index(blockIdx.x, Level + 1, member / kGroup)];
    const int slot = member % kGroup;
    return {make_vec<3>([&](int axis) { return Wide<Float>{parent.low[axis][slot]}; }),
            make_vec<3>([&](int axis) { return Wide<Float>{parent.high[axis][slot]}; }),
            {parent.first_ids[slot]}};
  }

  SITU3D_FN void operator()() const {
    // Above the leaves, a warp goes through those of a node in turn. More would spill registers.
    const Sampler<Level == 0 ? 1 : 3> sampler(*this, tree, memory, blockIdx.x);
    const auto first_of = [](int set) { return set * kThreads + warp_index(); };
    const auto boxes =
        make_vec<Sets>([&](int set) { return box_of(first_of(set) + lane_index() * kWarps); });
    auto members = make_vec<Sets>([&](int set) {
      return Candidates{{boxes[set].first_ids[0] == kNever ? kTaken : kUnranked}, {kNever}};
    });
    Candidate of_warp{kTaken, kNever};
    BlockElection<kThreads> election;
    take_samples(samples, election, sampler.first_sample(), [&](int32_t id) {
      const auto sample = sampler.sample(id);
      bool changed = false;
      SITU3D_UNROLL
      for (int set = 0; set < Sets; ++set) {
        changed |= sampler.template update_children<Level>(boxes[set], members[set], first_of(set),
                                                           kWarps, sample);
      }
      if (changed) {
        Candidates best = members[0];
        SITU3D_UNROLL
        for (int set = 1; set < Sets; ++set) best.keep_farther(members[set]);
        of_warp = best.farthest();
      }
      return of_warp;
    });
  }
};

struct SampleByDistance : FarthestByDistanceJob {
  static constexpr int kThreads = 512;

  int32_t* memory;

  SITU3D_FN void operator()() const {
    const int32_t length = batch.length(blockIdx.x);
    int32_t* ranks = memory + int64_t{blockIdx.x} * batch.capacity;
    for (int32_t id = threadIdx.x; id < length; id += kThreads) ranks[id] = kNever;
    BlockElection<kThreads> election;
    take_samples(samples, election, length > 0 ? 0 : -1, [&](int32_t sample) {
      const float* row = batch.point(blockIdx.x, sample);
      Candidates best{{kTaken}, {kNever}};
#pragma unroll 4
      for (int32_t id = threadIdx.x; id < length; id += kThreads) {
        const int32_t rank = id == sample ? kTaken : rank_after(ranks[id], row[id]);
        ranks[id] = rank;
        if (rank > best.ranks[0]) best = {{rank}, {id}};
      }
      return best.farthest();
    });
  }
};

/// On the lowest level that the block can hold.
template <int Level>
void sample_in_tree(const Context& ctx, const FarthestPointsJob& job, const Tree& tree,
                    int32_t* memory) {
  using Narrow = SampleInTree<Level, 1>;
  using Broad = SampleInTree<Level, 2>;
  if (tree.counts[Level] <= Narrow::kCapacity) {
    return launch(ctx, "farthest_points", {job.batch.clouds}, Narrow{job, tree, memory});
  }
  if constexpr (Level == 0) {
    if (tree.counts[Level] <= Broad::kCapacity) {
      return launch(ctx, "farthest_points", {job.batch.clouds}, Broad{job, tree, memory});
    }
  }
  if constexpr (Level < kMaxLevels - 2) sample_in_tree<Level + 1>(ctx, job, tree, memory);
}

}  // namespace

template <>
void FarthestPointsJob::run<kTarget>(const Context& ctx) const {
  if (sample_in_registers<BlockElection<256>, 4, 8, 16>(ctx, *this) ||
      sample_in_registers<ClusterElection, 4, 10, 20, 32>(ctx, *this)) {
    return;
  }
  const bool sorted = is_worth_sorting(batch, samples.row_size());
  const OwnedTree tree(ctx, batch, SpatialOrder(ctx, batch, sorted));
  const int64_t words = sampler_words(batch, *tree);
  const Scratch<int32_t> memory(ctx, words);
  fill_bytes(ctx, memory.data(), kUnrankedByte, words * int64_t{sizeof(int32_t)});
  sample_in_tree<0>(ctx, *this, *tree, memory.data());
}

template <>
void FarthestByDistanceJob::run<kTarget>(const Context& ctx) const {
  const Scratch<int32_t> memory(ctx, batch.size());
  launch(ctx, "farthest_points_by_distance", {batch.clouds},
         SampleByDistance{*this, memory.data()});
}

}  // namespace situ3d
