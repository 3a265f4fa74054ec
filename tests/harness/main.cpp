#include "tests/harness/harness.hpp"

int main(int argc, char** argv) { return venturi::test::run_catch(argc, argv); }
