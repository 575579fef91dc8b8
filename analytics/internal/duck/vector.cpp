//go:build cgo

// DuckDB's C functions throw when a vector finds no memory, and an exception
// that reaches Go ends the process. These return false instead.

#include <cstdint>

extern "C" {

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *text, uint64_t length);
void duckdb_vector_ensure_validity_writable(void *vector);

// One call copies all the strings that are too long to lie in the vector itself.
// "Unsafe" only skips the check for UTF-8, which our TEXT always is.
bool kafkasql_assign_long_strings(void *vector, int64_t at, const char *data, int64_t start, const int64_t *ends, int64_t rows) try {
	for (int64_t row = 0; row < rows; start = ends[row++]) {
		if (ends[row] - start > 12) {
			duckdb_unsafe_vector_assign_string_element_len(vector, at + row, data + start, ends[row] - start);
		}
	}
	return true;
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
