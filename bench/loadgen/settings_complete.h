/* Refuses flags that do not fit together, and derives what follows from them. */
#ifndef LOADGEN_SETTINGS_COMPLETE_H
#define LOADGEN_SETTINGS_COMPLETE_H

#include "settings.h"

/* Exits with a message when the call is wrong. */
void settings_complete(struct settings *settings);
/* Says which part of each population the process with this number plays. */
void settings_take_share(struct settings *settings, size_t process);

#endif
