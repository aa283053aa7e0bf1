/* Constants of the report format. docs/report.schema.json describes it; members may be added, and
 * never changed. */
#pragma once

enum { SCHEMA_VERSION = 1, ID_MAX = 320, LANES_MAX = 65536 };

/* Samples are taken in this many rounds, with the other results of the same workers in between. */
enum { ROUNDS = 3 };
