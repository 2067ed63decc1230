// This test program uses the C library's loader, threads and files, and then tries to fork and to read argv[1].
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *work(void *unused) { return fopen("scratch", "w"); }

int main(int argc, char **argv) {
	pthread_t thread;
	void *file = NULL;
	if (pthread_create(&thread, NULL, work, NULL) == 0)
		pthread_join(thread, &file);
	pid_t child = fork();
	if (child == 0)
		_exit(0);
	printf("thread=%d fork=%d read=%d\n", file != NULL, child > 0, fopen(argv[1], "r") != NULL);
	return 0;
}
