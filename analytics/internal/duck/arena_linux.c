//go:build cgo

// An arena of the jemalloc inside DuckDB, whose pages are counted as they are
// taken and given back. See "arena.<i>.extent_hooks" in jemalloc's manual.

#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "arena_linux.h"

extern int duckdb_je_mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size) __attribute__((weak));
extern int kafkasqlGrow(uintptr_t owner);

// jemalloc's extent_hooks_t. A hook that returns bool gives true for failure,
// and one that is NULL always fails.
typedef struct {
	void *(*alloc)(kafkasql_arena *, void *, size_t, size_t, bool *, bool *, unsigned);
	void *dalloc, *destroy;
	bool (*commit)(kafkasql_arena *, void *, size_t, size_t, size_t, unsigned);
	bool (*decommit)(kafkasql_arena *, void *, size_t, size_t, size_t, unsigned);
	void *purge_lazy, *purge_forced;
	bool (*split)(kafkasql_arena *, void *, size_t, size_t, size_t, bool, unsigned);
	bool (*merge)(kafkasql_arena *, void *, size_t, void *, size_t, bool, unsigned);
} extent_hooks;

struct kafkasql_arena {
	extent_hooks hooks; // first, since a hook is given their address
	unsigned index;
	_Atomic int64_t size, granted;
	_Atomic uintptr_t owner;
	atomic_bool overdrawn; // the owner has said no, and is being stopped
};

// DuckDB does not survive every failed allocation: its destructors allocate, for one.
// So an overdrawn arena goes on growing while the statement is interrupted. Only past
// the overdraft does it fail, and never for the small sizes that cleaning up takes.
enum { overdraft = 8 << 20, small = 128 << 10 };

// denied is set from a failed commit until jemalloc gives that allocation up.
static _Thread_local bool denied;

// reserve maps addresses, which cost nothing until they are committed. jemalloc asks
// for both at once for its own records, and as its last way around a failed commit.
static void *reserve(kafkasql_arena *arena, void *at, size_t size, size_t alignment, bool *zeroed, bool *committed, unsigned index) {
	if (denied) {
		denied = !*committed;
		return NULL;
	}
	if (at != NULL) {
		return NULL;
	}
	void *start = mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED) {
		return NULL;
	}
	if (*committed) {
		arena->size += size;
	}
	*zeroed = true;
	return (void *)(((uintptr_t)start + alignment - 1) / alignment * alignment);
}

static bool commit(kafkasql_arena *arena, void *start, size_t size, size_t offset, size_t length, unsigned index) {
	int64_t wanted = (arena->size += length);
	uintptr_t owner = arena->owner;
	if (owner != 0 && wanted > arena->granted && !arena->overdrawn && !kafkasqlGrow(owner)) {
		arena->overdrawn = true;
	}
	denied = arena->overdrawn && length > small && arena->size > arena->granted + overdraft;
	if (denied) {
		arena->size -= length;
	}
	return denied;
}

static bool decommit(kafkasql_arena *arena, void *start, size_t size, size_t offset, size_t length, unsigned index) {
	if (madvise((char *)start + offset, length, MADV_DONTNEED) != 0) {
		return true;
	}
	arena->size -= length;
	return false;
}

static bool split(kafkasql_arena *arena, void *start, size_t size, size_t first, size_t second, bool committed, unsigned index) {
	return false;
}

static bool merge(kafkasql_arena *arena, void *first, size_t first_size, void *second, size_t second_size, bool committed, unsigned index) {
	return false;
}

kafkasql_arena *kafkasql_arena_new(void) {
	kafkasql_arena *arena = duckdb_je_mallctl ? calloc(1, sizeof *arena) : NULL;
	if (arena == NULL) {
		return NULL;
	}
	arena->hooks = (extent_hooks){.alloc = reserve, .commit = commit, .decommit = decommit, .split = split, .merge = merge};
	size_t index_size = sizeof arena->index;
	if (duckdb_je_mallctl("arenas.create", &arena->index, &index_size, &arena, sizeof arena) != 0) {
		free(arena);
		return NULL;
	}
	arena->size = 0; // jemalloc's first records, which it hardly touches
	return arena;
}

void kafkasql_arena_lend(kafkasql_arena *arena, uintptr_t owner) {
	arena->granted = 0;
	arena->overdrawn = false;
	arena->owner = owner;
}

void kafkasql_arena_grant(kafkasql_arena *arena, int64_t bytes) { arena->granted = bytes; }

int64_t kafkasql_arena_size(kafkasql_arena *arena) { return arena->size; }

void kafkasql_arena_purge(kafkasql_arena *arena) {
	char name[32];
	snprintf(name, sizeof name, "arena.%u.purge", arena->index);
	duckdb_je_mallctl(name, NULL, NULL, NULL, 0);
}

unsigned kafkasql_arena_enter(kafkasql_arena *arena) {
	unsigned previous = 0;
	size_t size = sizeof previous;
	duckdb_je_mallctl("thread.arena", &previous, &size, &arena->index, size);
	return previous;
}

void kafkasql_arena_leave(unsigned previous) {
	duckdb_je_mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
	duckdb_je_mallctl("thread.arena", NULL, NULL, &previous, sizeof previous);
}
