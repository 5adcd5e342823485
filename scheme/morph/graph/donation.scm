;;; Donation: handing an array's storage to its consumer.
;;;
;;; The donor gives way to a donation, a morphism with the same value.  That
;;; takes over storage that only the donor knew, and a plan may then overwrite
;;; it.  Whatever has lost its storage becomes a node that cannot be computed,
;;; so that no path to it can give a wrong value.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph donation)
  #:use-module (morph core errors)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module ((ice-9 threads) #:select (current-thread))
  #:export (donation?
            overwritable?
            donate!
            retire!
            reinstate!
            call-with-brief-donations
            settle-donation!
            withdraw-donations!
            donate-in-trace!))

(define-primitive (retired-primitive donated)
  #:lower (lambda (operands params)
            (with-origin 'morph-donate (refuse-donated))))

(define donation-primitive (identity-primitive 'donation))

(define (donation? x)
  (eq? (primitive-of x) donation-primitive))

(define (overwritable? x readers)
  "Return true if X has storage that nothing else has seen, and if no pending
nodes but a number of READERS have X for an operand."
  (let ((buffer (buffer-of x)))
    (and buffer (buffer-private? buffer) (<= (readers-of x) readers))))

(define (state-of x)
  (cons (buffer-of x) (primitive-of x)))

(define (retire! x)
  "Take away X's storage, and return what reinstate! needs to undo that."
  (let ((state (state-of x)))
    (set-donated?! x #t)
    (set-primitive! x retired-primitive)
    (set-buffer! x #f)
    state))

(define (reinstate! x state)
  (set-buffer! x (car state))
  (set-primitive! x (cdr state))
  (set-donated?! x #f))

;;; An error gives the donors back

;; From each donation that no run has used yet to (thread donor . state).
(define open-donations (make-weak-key-hash-table))

;; Or in a plain table here, which is quicker, if the donation ends with a call.
(define %brief-donations (make-thread-local-fluid #f))

(define (call-with-brief-donations thunk)
  "Call THUNK, which uses the donations that it makes, and lets none escape."
  (with-fluids ((%brief-donations (make-hash-table)))
    (thunk)))

(define (settle-donation! donation)
  "Note that a run has used DONATION, so that its donor is gone for good."
  (let ((brief (fluid-ref %brief-donations)))
    (unless (and brief (hashq-remove! brief donation))
      (hashq-remove! open-donations donation))))

(define (withdraw-donations!)
  "Make usable again the donors of this thread's unused donations."
  (define (entries table)
    (if table (hash-map->list cons table) '()))
  (for-each (lambda (entry)
              (let ((donation (car entry))
                    (donor (caddr entry))
                    (state (cdddr entry)))
                (when (and (eq? (cadr entry) (current-thread))
                           (not (donated? donation)))
                  (settle-donation! donation)
                  (share-buffer! (buffer-of donation))
                  (reinstate! donor state))))
            (append (entries (fluid-ref %brief-donations))
                    (entries open-donations))))

(set-error-observer!
 (lambda (kind)
   (unless (eq? kind 'donated)
     (withdraw-donations!))))

(define (donate! x)
  "Return the donation of X, which is concrete."
  (let ((donation (sharing-buffer x donation-primitive (shape-of x)))
        (state (state-of x)))
    (if (overwritable? x 0)
        (retire! x)
        (begin (share-buffer! (buffer-of x))
               (set-donated?! x #t)))
    (hashq-set! (or (fluid-ref %brief-donations) open-donations) donation
                (cons* (current-thread) x state))
    donation))

(define (donate-in-trace! x)
  "Return the donation of X while a trace is open.  Other transforms than
morph-jit need their operands again, so under those nothing is donated."
  (if (and (traced? x) (null? (cdr (traces-of x)))
           (eq? (car (traces-of x)) (current-trace))
           (eq? (trace-kind (current-trace)) 'jit))
      (let ((donation (apply-primitive donation-primitive (list x) #f)))
        (set-donated?! x #t)
        donation)
      x))
