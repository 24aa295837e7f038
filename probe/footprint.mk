kfootprint_LIBS += libseccomp
