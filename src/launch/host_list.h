/* Lists of hosts as Slurm and pdsh write them, such as node[01-16],gpu7, and the files that hold them. */
#ifndef LAUNCH_HOST_LIST_H
#define LAUNCH_HOST_LIST_H

#include "util/error.h"
#include "util/text.h"

enum { MAX_HOSTS = 65535, HOST_SIZE = 256 };

/*
 * It starts zeroed. No name starts with a dash, or holds anything but letters, digits and . _ - : % @.
 * So a name can be neither an option nor a part of a command.
 */
struct host_list {
    char **names;
    size_t count;
};

/* Adds the hosts of a list, repeated ones too. Free the list even on failure. */
bool host_list_add(struct host_list *list, const char *text, struct error *error);

/* The same for a list or @FILE, with each host kept once. There is at least one. */
bool host_list_read(struct host_list *list, const char *text, struct error *error);
void host_list_free(struct host_list *list);

/* The length of the first item, which ends at a separator that is not in brackets. */
size_t host_item_length(const char *text, const char *separators);

/* Without the user of user@host. */
const char *host_without_user(const char *name);

/* As a member of a job calls itself. */
struct phrase own_host_name(void);

/* In any letter case. Either name may lack the domain. */
bool host_is_same(const char *a, const char *b);

/* Gets each line of a file without its comment. An error gets the line's number put before it. */
typedef bool host_line_reader(void *context, char *line, unsigned number, struct error *error);

/* Reads a text file of up to 4 MiB, with any kind of line end. */
bool host_file_read(const char *path, host_line_reader *read_line, void *context, struct error *error);

#endif
