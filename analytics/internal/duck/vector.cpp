//go:build cgo

// DuckDB's C functions throw when a vector finds no memory, and an exception
// that reaches Go ends the process. These return false instead.

#include <cstdint>

extern "C" {

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *text, uint64_t length);
void duckdb_vector_ensure_validity_writable(void *vector);
int duckdb_list_vector_reserve(void *vector, uint64_t capacity);
int duckdb_list_vector_set_size(void *vector, uint64_t size);

// "Unsafe" only skips the check for UTF-8, which our TEXT always is.
bool kafkasql_assign_string(void *vector, uint64_t row, const char *text, uint64_t length) try {
	duckdb_unsafe_vector_assign_string_element_len(vector, row, text, length);
	return true;
} catch (...) {
	return false;
}

bool kafkasql_resize_list(void *vector, uint64_t size) try {
	return duckdb_list_vector_reserve(vector, size) == 0 && duckdb_list_vector_set_size(vector, size) == 0;
} catch (...) {
	return false;
}

bool kafkasql_allow_nulls(void *vector) try {
	duckdb_vector_ensure_validity_writable(vector);
	return true;
} catch (...) {
	return false;
}
}
