#pragma once

// Each folder of the source has a namespace, and core's is `reelmark` itself. A layer sees the names of the
// layers that it builds on, and no others. The names of `nn` are always qualified, as PyTorch's are.
// clang-format off
namespace reelmark {

namespace video {}
namespace data {}
namespace store { using namespace data; }
namespace metrics { using namespace data; }
namespace report { using namespace metrics; }
namespace nn { using namespace video; }
namespace models { using namespace video; }
namespace dist { using namespace video; }
namespace train { using namespace dist; using namespace metrics; using namespace store; using namespace video; }
namespace engine { using namespace models; using namespace train; }
namespace tasks { using namespace engine; }
namespace app { using namespace report; using namespace tasks; }

}  // namespace reelmark
// clang-format on
