/* Makes a client's handshake cheaper than the server's, without changing the server's work. */
#ifndef LOADGEN_TLS_SHORTCUTS_H
#define LOADGEN_TLS_SHORTCUTS_H

/* From now on every signature is checked and every key share is new, in all populations. */
void tls_shortcuts_keep_secure(void);

#endif
