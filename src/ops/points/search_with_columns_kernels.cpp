// kNN with a column of results for each query. Searches take queries in spatial order, so they
// write whole rows, which are turned afterwards.
#include "ops/points/search_op.hpp"
#include "runtime/loops.hpp"
#include "runtime/memory.hpp"

namespace situ3d {
namespace {

struct RowsToColumns {
  const int32_t* rows;
  View<int32_t, 3> columns;

  SITU3D_FN void operator()(int64_t row) const {
    const auto count = static_cast<int32_t>(columns.shape[2]);
    const int64_t k = columns.shape[1];
    const auto query = static_cast<int32_t>(row) % count;
    int32_t* column = columns.data + (row - query) * k + query;
    for (int64_t i = 0; i < k; ++i) column[i * count] = std::max(rows[row * k + i], 0);
  }
};

}  // namespace

template <>
void KnnColumnsOp::forward<kTarget>(const Context& ctx) const {
  if (columns.size() == 0) return;
  const Scratch<int32_t> rows(ctx, columns.size());
  const SearchJob job{.points = batch_of(points),
                      .queries = batch_of(queries),
                      .indices = rows.data(),
                      .k = static_cast<int32_t>(columns.shape[1])};
  job.run<kTarget>(ctx);
  for_each_index(ctx, "knn.columns", job.queries.size(), RowsToColumns{rows.data(), columns});
}

}  // namespace situ3d
