// A program that has nothing to do with ROCm.
#include <stdio.h>

int main(void) { puts("ran"); }
