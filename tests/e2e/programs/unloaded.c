/* Unloads a library in which a thread, still running, has batched. Built twice: as the library, and
 * with -DHOST as a program that has no probes of its own. */
#ifndef HOST
#include <tensortrace.h>

void batch(void)
{
    TT_BATCH_BEGIN();
    TT_EVENT(TT_KIND_EXEC, TT_OTHER, "sent at once");
    TT_EVENT(TT_KIND_EXEC, TT_OTHER, "waiting");
}
#else
#include <dlfcn.h>
#include <pthread.h>

static void *use_and_unload(void *path)
{
    void *library = dlopen(path, RTLD_NOW);

    ((void (*)(void))dlsym(library, "batch"))();
    dlclose(library);
    return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *still_loaded;

    pthread_create(&thread, NULL, use_and_unload, argv[argc - 1]);
    pthread_join(thread, &still_loaded);
    return still_loaded != NULL;
}
#endif
