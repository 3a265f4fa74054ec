# What the Python package calls, through ctypes. So it needs no headers of Python's.
venturi_add_module(venturi_python native.cpp)
target_link_libraries(venturi_python PRIVATE venturi venturi_codec venturi_summary)
