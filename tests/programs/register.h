// The handshake of rocprofiler-register.
#pragma once
#include <stdint.h>

int rocprofiler_register_library_api_table(const char *name, uint32_t (*import)(void),
                                           uint32_t version, void **tables, uint64_t count,
                                           uint64_t *id);
