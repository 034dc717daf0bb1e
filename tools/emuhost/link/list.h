/* A circular, intrusive list. A node that is in no list points at itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct list {
    struct list *next, *previous;
};

/* The body may remove the current node, but no other. */
#define LIST_EACH(node, head)                                                                      \
    for (struct list * (node) = (head)->next, *following = (node)->next; (node) != (head);         \
         (node) = following, following = (node)->next)

static inline void list_init(struct list *node)
{
    node->next = node->previous = node;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}
