/* A table from texts to numbers, which stays quick whatever the texts are. */
#pragma once

/* Starts as zeros. It copies its keys. */
struct lookup {
    void *root;
    int count;
};

/* -1 if the key is absent. */
int lookup_find(const struct lookup *lookup, const char *key);
void lookup_set(struct lookup *lookup, const char *key, int number);
/* Numbers keys from 0, in the order in which they first come. */
int lookup_number(struct lookup *lookup, const char *key);
void lookup_free(struct lookup *lookup);
