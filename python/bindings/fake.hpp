// The outputs of an operator on tensors that have no data, and whose sizes may be symbolic.
#pragma once

#include "runtime/operator/signature.hpp"
#include "torch.hpp"

namespace situ3d::python {

/// `arguments` have the types of the registered operator's schema.
nb::list fake_outputs(const Signature& signature, const nb::tuple& arguments);

}  // namespace situ3d::python
