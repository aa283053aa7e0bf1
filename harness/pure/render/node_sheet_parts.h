/* The pieces of a node's sheet. */
#pragma once

#include "pure/render/document.h"
#include "pure/render/node_evidence.h"

/* In node_sheet_parts.c. The first gives the member's text; "not readable" if it is null; and "not
 * recorded" if the report is from before such members, or from a log. */
const char *identifier_of(const cJSON *part, const char *key);
/* The facts that name the GPU or adapter of a problem, if it has one. */
void node_add_part(struct document *d, const struct node_evidence *e, const cJSON *problem);
bool nccl_named_ports(const cJSON *facts);
/* The node's ports that NCCL named, or else those that are active. The caller frees the text. */
char *ports_in_use(const cJSON *facts);
void node_add_chassis(struct document *d, const struct node_evidence *e);
void node_add_inventory(struct document *d, const struct node_evidence *e);

/* In node_sheet_problems.c. False if there was no problem to add. */
bool node_add_problems(struct document *d, const struct node_evidence *e);
/* The node's pairs among the cluster's problems. */
void node_add_links(struct document *d, const struct node_evidence *e);
