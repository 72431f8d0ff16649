#include "schema/error.h"

#include <errno.h>

G_DEFINE_QUARK(stallscope, stall_error)

static const char *remedy_for(int cause)
{
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
        return "choose a folder that exists";
    case EACCES:
    case EPERM:
    case EROFS:
        return "choose a file and a folder that you may write";
    case EISDIR:
        return "name a file in it";
    case ENAMETOOLONG:
        return "choose a shorter name";
    case ELOOP:
        return "check the links in its path";
    case ENOSPC:
    case EDQUOT:
        return "free some space, or write to another filesystem";
    case EFBIG:
        return "raise 'ulimit -f', or write to a filesystem that takes larger files";
    case EMFILE:
    case ENFILE:
        return "raise 'ulimit -n'";
    case EPIPE:
        return "its reader has gone";
    case EIO:
        return "check its disk";
    default:
        return NULL;
    }
}

const char *stall_file_trouble(int cause)
{
    g_autofree char *text = g_strjoin("; ", g_strerror(cause), remedy_for(cause), NULL);
    return g_intern_string(text);
}

void stall_suffix_error(GError **error, const char *suffix)
{
    if (!error || !*error)
        return;
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strconcat(message, suffix, NULL);
}
