#include "shared/gpt2/bpe.h"

#include <stdbool.h>
#include <stdlib.h>

#include "shared/base/status.h"

enum { MERGED_AWAY = -1, NO_NEIGHBOUR = -1 };

struct merge {
    int32_t left, right, merged;
    uint32_t rank; /* from 1; 0 in an empty slot */
};

struct neighbours {
    int32_t before, after;
};

struct bpe {
    struct merge *slots; /* a hash table of 2^bits */
    int bits;
    uint32_t merge_count;

    /* Work space for one word. The heap holds the pairs that may merge, each as its rank in the
     * upper half and its left token's place in the lower. */
    struct neighbours *neighbours;
    uint64_t *heap;
    size_t room, heap_count;
};

void token_list_add(struct token_list *list, int32_t id)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 64;
        list->ids = reallocate(list->ids, list->room, sizeof *list->ids);
    }
    list->ids[list->count++] = id;
}

void token_list_free(struct token_list *list)
{
    free(list->ids);
    *list = (struct token_list){0};
}

struct bpe *bpe_make(size_t most_merges)
{
    struct bpe *bpe = allocate(1, sizeof *bpe);
    for (bpe->bits = 1; (size_t)1 << bpe->bits <= 2 * most_merges;)
        bpe->bits++;
    bpe->slots = allocate((size_t)1 << bpe->bits, sizeof *bpe->slots);
    return bpe;
}

void bpe_free(struct bpe *bpe)
{
    if (!bpe)
        return;
    free(bpe->slots);
    free(bpe->neighbours);
    free(bpe->heap);
    free(bpe);
}

/* The pair's slot, or the empty one where it would go. */
static struct merge *find(const struct bpe *bpe, int32_t left, int32_t right)
{
    const uint64_t key = (uint64_t)left << 32 | (uint32_t)right;
    const size_t mask = ((size_t)1 << bpe->bits) - 1;
    for (size_t i = key * 0x9e3779b97f4a7c15U >> (64 - bpe->bits);; i = (i + 1) & mask) {
        struct merge *slot = &bpe->slots[i];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
}

void bpe_add_merge(struct bpe *bpe, int32_t left, int32_t right, int32_t merged)
{
    *find(bpe, left, right) = (struct merge){left, right, merged, ++bpe->merge_count};
}

static void push(struct bpe *bpe, uint64_t entry)
{
    size_t i = bpe->heap_count++;
    for (; i > 0 && bpe->heap[(i - 1) / 2] > entry; i = (i - 1) / 2)
        bpe->heap[i] = bpe->heap[(i - 1) / 2];
    bpe->heap[i] = entry;
}

static uint64_t pop(struct bpe *bpe)
{
    const uint64_t least = bpe->heap[0], last = bpe->heap[--bpe->heap_count];
    size_t i = 0;
    for (size_t child = 1; child < bpe->heap_count; i = child, child = 2 * i + 1) {
        child += child + 1 < bpe->heap_count && bpe->heap[child + 1] < bpe->heap[child];
        if (last <= bpe->heap[child])
            break;
        bpe->heap[i] = bpe->heap[child];
    }
    bpe->heap[i] = last;
    return least;
}

/* The merge of the token at `place` with the one after it, or NULL. */
static const struct merge *merge_at(const struct bpe *bpe, const int32_t *ids, int32_t place)
{
    if (place == NO_NEIGHBOUR || ids[place] == MERGED_AWAY ||
        bpe->neighbours[place].after == NO_NEIGHBOUR)
        return NULL;
    const struct merge *merge = find(bpe, ids[place], ids[bpe->neighbours[place].after]);
    return merge->rank ? merge : NULL;
}

static void offer(struct bpe *bpe, const int32_t *ids, int32_t place)
{
    const struct merge *merge = merge_at(bpe, ids, place);
    if (merge)
        push(bpe, (uint64_t)merge->rank << 32 | (uint32_t)place);
}

static void join(struct bpe *bpe, int32_t *ids, int32_t place, int32_t merged)
{
    struct neighbours *own = &bpe->neighbours[place];
    ids[place] = merged;
    ids[own->after] = MERGED_AWAY;
    own->after = bpe->neighbours[own->after].after;
    if (own->after != NO_NEIGHBOUR)
        bpe->neighbours[own->after].before = place;
    offer(bpe, ids, own->before);
    offer(bpe, ids, place);
}

void bpe_merge(struct bpe *bpe, struct token_list *list, size_t first)
{
    int32_t *ids = list->ids + first;
    const int32_t count = (int32_t)(list->count - first);
    if (count < 2)
        return;
    if (bpe->room < (size_t)count) {
        bpe->room = (size_t)count;
        bpe->neighbours = reallocate(bpe->neighbours, bpe->room, sizeof *bpe->neighbours);
        /* Each merge takes one entry off the heap, and adds at most two. */
        bpe->heap = reallocate(bpe->heap, 2 * bpe->room, sizeof *bpe->heap);
    }
    for (int32_t i = 0; i < count; i++)
        bpe->neighbours[i] = (struct neighbours){i - 1, i + 1 < count ? i + 1 : NO_NEIGHBOUR};
    for (int32_t i = 0; i < count; i++)
        offer(bpe, ids, i);
    while (bpe->heap_count > 0) {
        const uint64_t entry = pop(bpe);
        const int32_t place = (int32_t)(entry & UINT32_MAX);
        const struct merge *merge = merge_at(bpe, ids, place);
        if (merge && merge->rank == entry >> 32) /* if not, an earlier merge took one of the two */
            join(bpe, ids, place, merge->merged);
    }
    list->count = first;
    for (int32_t place = 0; place != NO_NEIGHBOUR; place = bpe->neighbours[place].after)
        list->ids[list->count++] = ids[place];
}
