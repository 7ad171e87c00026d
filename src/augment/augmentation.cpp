#include "reelmark/augment/augmentation.hpp"
