/* Refuses flags that do not fit together, and derives what follows from them. */
#ifndef LOADGEN_SETTINGS_COMPLETE_H
#define LOADGEN_SETTINGS_COMPLETE_H

#include "settings.h"

/* Exits with a message when the call is wrong. */
void settings_complete(struct settings *settings);

#endif
