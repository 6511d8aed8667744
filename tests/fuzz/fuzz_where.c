/* An input is what `where -f json` wrote. */
#include "fuzz.h"

#include "capture/job_state_reader.h"
#include "output/where.h"

#include <unistd.h>

static void check_output(struct job_state *job, bool as_json)
{
    const int fd = memory_file("", 0);
    g_autofree char *path = path_of_descriptor(fd), *written = NULL;
    struct stream *stream = stream_open(path, NULL);

    g_assert(where_write(stream, job, as_json, NULL));
    g_assert(g_file_get_contents(path, &written, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(written), "\n", -1);
    for (char **line = lines; *line; line++)
        (as_json ? check_json : check_text)(*line);
    stream_free(stream);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const int fd = memory_file(bytes, size);
    g_autofree char *path = path_of_descriptor(fd);
    g_autoptr(JobState) job = job_state_new();

    if (job_state_read(job, path, NULL)) {
        check_output(job, false);
        check_output(job, true);
    }
    close(fd);
    return 0;
}
