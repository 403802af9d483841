@rem Entries that the tests only check name sh as a program that exists. This runs nothing.
@exit /b 127
