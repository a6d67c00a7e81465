// Vertices get a gradient both as points and through their normals, and this adds the two.
#include "ops/shading/gouraud_op.hpp"
#include "runtime/loops.hpp"

namespace situ3d {
namespace {

struct AddVertices : AddVerticesJob {
  SITU3D_FN void operator()(int64_t i) const { to.data[i] += from.data[i]; }
};

}  // namespace

template <>
void AddVerticesJob::run<kTarget>(const Context& ctx) const {
  for_each_index(ctx, "gouraud_backward", to.size(), AddVertices{*this});
}

}  // namespace situ3d
