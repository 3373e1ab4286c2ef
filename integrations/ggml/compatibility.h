// ggml changes its structs and its operators' numbers between releases, and not always its version with them.
// So the backend tries what it relies on, in the ggml that has loaded it.
#pragma once

#include <ggml-backend-impl.h>

// Older releases lack these, and must still be told why they are refused.
#pragma weak ggml_backend_buft_alloc_buffer_n
#pragma weak ggml_flash_attn_ext_rows
#pragma weak ggml_prec_set_src
#pragma weak ggml_rope_set_offset
#pragma weak ggml_rope_set_truncate
#pragma weak ggml_version

namespace staffa::ggml {

// The failure names the first thing that differs, and both releases.
void require_compatible_ggml();

}  // namespace staffa::ggml
