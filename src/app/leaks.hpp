#pragma once

#include "app/plan.hpp"

namespace reelmark::app {

// On the root, once the videos are identified. Fills in the plan's findings and each row's leak. A leak is
// an error if a row learns from it, unless it is the published split's or the dataset has `allow_leaks`.
void audit_datasets(Plan& plan);

// Throws InputError with the findings that are errors.
void require_valid_datasets(const Plan& plan);

}  // namespace reelmark::app
