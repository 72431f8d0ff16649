#include "schema/error.h"

G_DEFINE_QUARK(stallscope, stall_error)
