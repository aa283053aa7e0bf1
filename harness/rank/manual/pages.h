/* What gpubench-manual can write. Each prints on stdout. */
#pragma once

#define WRITTEN_FROM "`cmake --build build --target doc-pages` writes this page from "

void write_man(void);
void write_bash(void);
void write_options_page(void);
void write_causes_page(void);
void write_gpus_page(void);
