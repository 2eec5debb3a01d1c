# Builds adtls-stat inside Unbound's own tree. `make dist` puts this in place of stat/stat.mk.
all: adtls-stat$(EXEEXT)

adtls-stat$(EXEEXT): $(wildcard $(addprefix $(ADTLS)/,stat/*.[ch] json/*.[ch] include/*.h base/*.h))
	$(CC) $(CPPFLAGS) $(CFLAGS) $(ADTLS_CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -levent

install-all: install-adtls-stat
install-adtls-stat: adtls-stat$(EXEEXT)
	$(INSTALL) -m 755 -d $(DESTDIR)$(bindir) $(DESTDIR)$(mandir)/man1
	$(INSTALL) -c -m 755 $< $(DESTDIR)$(bindir)/
	$(INSTALL) -c -m 644 $(ADTLS)/adtls-stat.1 $(DESTDIR)$(mandir)/man1/

clean: clean-adtls
clean-adtls:
	rm -f adtls-stat$(EXEEXT) adtls-monitor.so
