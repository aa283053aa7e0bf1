/* What only GPUs have: graphs, and other GPUs to copy from. The CPU backend refuses. */
#pragma once

#include "lane/backend/backend.h"

struct graph;

/* Between these two, work for the stream is recorded and not run. */
enum status graph_begin(struct stream *stream);
enum status graph_end(struct stream *stream, struct graph **graph);
enum status graph_launch(struct graph *graph, struct stream *stream);
void graph_destroy(struct graph *graph);

/* Memory on another GPU. A local index is a place in the worker's visible list. */
struct peer;

enum status peer_open(struct device *device, int own_local_index, int local_index, uint64_t bytes,
                      struct peer **peer);
/* False if copies have to go through the host. */
bool peer_is_direct(const struct peer *peer);
enum status peer_put(struct stream *stream, struct peer *peer, const void *from, uint64_t bytes);
enum status peer_get(struct stream *stream, struct peer *peer, uint64_t offset, void *to,
                     uint64_t bytes);
void peer_close(struct peer *peer);
