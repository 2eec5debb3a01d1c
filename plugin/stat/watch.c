#include "stat/watch.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "stat/render.h"

/* The terminal's modes are left alone, so there is nothing to restore after Ctrl-C. */
#define CLEAR_SCREEN "\033[H\033[J"

/* How many bytes of the frame fit the window. The rest would scroll the top rows away. */
static size_t fitting_size(const char *frame, size_t size)
{
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || !window.ws_row || !window.ws_col)
        return size;
    size_t row = 1, column = 0;
    for (size_t i = 0; i < size; i++) {
        if (frame[i] == '\n' || ++column > window.ws_col) {
            column = frame[i] != '\n';
            if (++row > window.ws_row)
                return i;
        }
    }
    return size;
}

static bool show(const struct adtls_figures *figures, const struct adtls_figures *before)
{
    char *frame = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&frame, &size);
    if (!memory)
        return false;
    adtls_render_text(memory, figures, before);
    bool rendered = fclose(memory) == 0;
    if (rendered && isatty(STDOUT_FILENO))
        printf(CLEAR_SCREEN "%.*s", (int)fitting_size(frame, size), frame);
    else if (rendered)
        printf("%s\n", frame);
    free(frame);
    return rendered && fflush(stdout) == 0;
}

bool adtls_watch(const struct adtls_source *source, uint64_t interval_ns, uint64_t count)
{
    static struct adtls_figures figures, before;
    const struct timespec interval = {(time_t)(interval_ns / ADTLS_SECOND),
                                      (long)(interval_ns % ADTLS_SECOND)};
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ); /* a frame in one write does not flicker */
    for (uint64_t shown = 0; count == 0 || shown < count; shown++) {
        if (shown)
            nanosleep(&interval, NULL);
        adtls_source_read(source, &figures);
        if (!show(&figures, shown ? &before : NULL))
            return false;
        before = figures;
    }
    return true;
}
