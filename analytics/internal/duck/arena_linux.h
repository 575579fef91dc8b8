#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct kafkasql_arena kafkasql_arena;

// NULL if this DuckDB was built without jemalloc.
kafkasql_arena *kafkasql_arena_new(void);

// Growth past the granted bytes asks kafkasqlGrow(owner). With no owner it is free.
void kafkasql_arena_lend(kafkasql_arena *arena, uintptr_t owner);
void kafkasql_arena_grant(kafkasql_arena *arena, int64_t bytes);
int64_t kafkasql_arena_size(kafkasql_arena *arena);
void kafkasql_arena_purge(kafkasql_arena *arena);

// The calling thread allocates from the arena between these two.
unsigned kafkasql_arena_enter(kafkasql_arena *arena);
void kafkasql_arena_leave(unsigned previous);
